// Built in and always on: the most that each tier of AMP §8.1 may do. No tier grants anything.

@id("baseline/amp-public")
forbid (principal, action in Amp::Action::"message", resource)
when { principal.tier == Tier::"public" }
unless { action in [Amp::Action::"query", Amp::Action::"discover"] };

@id("baseline/amp-read-write")
forbid (principal, action in Amp::Action::"message", resource)
when { context.trust_level == "read-write" }
unless { [Tier::"trusted", Tier::"owned"].contains(principal.tier) };

@id("baseline/amp-full")
forbid (principal, action in Amp::Action::"message", resource)
when { context.trust_level == "full" }
unless { principal.tier == Tier::"owned" };
