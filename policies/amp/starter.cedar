// Nothing passes without a permit. Saving this file reloads it; `hornwork check` tests it first.
// These permits are AMP's tier table. You can tighten it here; the baseline keeps it from being loosened.
// Senders that the configuration does not list are in the compartment `public`, and also need a grant.

@id("amp-public")
permit (principal, action in [Amp::Action::"query", Amp::Action::"discover"], resource)
when { principal.tier == Tier::"public" && context.trust_level == "read-only" };

@id("amp-verified")
permit (principal, action in Amp::Action::"message", resource)
when { principal.tier == Tier::"verified" && context.trust_level == "read-only" };

@id("amp-trusted")
permit (principal, action in Amp::Action::"message", resource)
when { principal.tier == Tier::"trusted" && ["read-only", "read-write"].contains(context.trust_level) };

@id("amp-owned")
permit (principal, action in Amp::Action::"message", resource)
when { principal.tier == Tier::"owned" };

// A caller reaches only its own jobs and tasks.
@id("amp-look")
permit (principal, action in [Amp::Action::"manifest", Amp::Action::"job", Amp::Action::"directory"], resource);

@id("amp-a2a")
permit (principal, action in [A2a::Action::"card", A2a::Action::"task", A2a::Action::"push"], resource)
when { context.protocol == "amp" };
