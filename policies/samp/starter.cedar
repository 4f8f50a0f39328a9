// Nothing passes without a permit. Saving this file reloads it; `hornwork check` tests it first.
// Whatever is permitted here, the baseline still refuses callers and agents that are not trusted,
// calls across compartments without a grant, and what an agent's autonomy class rules out.

@id("samp-observe")
permit (
  principal,
  action in [Samp::Action::"query", Samp::Action::"subscribe", Samp::Action::"unsubscribe"],
  resource
);

// What agents send their manager.
@id("samp-report")
permit (
  principal,
  action in [Samp::Action::"discover", Samp::Action::"ping", Samp::Action::"push"],
  resource
);

// CONFIG and EXEC change the agent, so they start off. The agent's profile must enable them too.
//
// @id("samp-log-level")
// permit (principal, action == Samp::Action::"config", resource)
// when { ["system.log_level"].containsAll(context.fields) };
//
// @id("samp-session-reset")
// permit (principal, action == Samp::Action::"exec", resource)
// when { context.command == "session_reset" };
//
// A permit can ask for a person's approval, or for evidence from two independent issuers:
//
// permit (principal, action == Samp::Action::"exec", resource)
// when { context.approvals.contains(resource.compartment) || context.evidence.independent >= 2 };
//
// Verified evidence that recommends a quarantine brings one about only if that is permitted:
//
// permit (principal, action == Evidence::Action::"quarantine", resource);
