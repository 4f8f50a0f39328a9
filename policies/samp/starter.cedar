// Nothing passes without a permit. Saving this file reloads it; `hornwork check` tests it first.
// Whatever is permitted here, the baseline still refuses callers and agents that are not trusted,
// calls across compartments without a grant, and what an agent's autonomy class rules out.

@id("samp-observe")
permit (
  principal,
  action in [Samp::Action::"query", Samp::Action::"subscribe", Samp::Action::"unsubscribe"],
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
