// Nothing passes without a permit. Saving this file reloads it; `hornwork check` tests it first.
// Whatever is permitted here, the baseline still refuses what the server's card rules out, free-form text for
// a mentor that keeps it, every request from the server, and a call that pages the server's people unless
// someone in each compartment has approved it.

@id("ammp-session")
permit (principal, action in [Mcp::Action::"session", Mcp::Action::"list"], resource)
when { context.protocol == "ammp" };

@id("ammp-card")
permit (principal, action == Ammp::Action::"card", resource);

// For a route with `binding = "a2a"`. A caller reaches only its own tasks.
@id("ammp-a2a")
permit (principal, action in [A2a::Action::"card", A2a::Action::"task", A2a::Action::"push"], resource)
when { context.protocol == "ammp" };

@id("ammp-mentoring")
permit (principal, action in Ammp::Action::"mentoring", resource);

@id("ammp-review")
permit (principal, action in Ammp::Action::"review", resource);

// A tool that is not AMMP's might do anything, so it starts hidden. Its arguments are scrubbed too:
//
// permit (principal, action == Mcp::Action::"tools/call", resource)
// when { context.protocol == "ammp" && context.tool == "get_weather" };
//
// To keep artefacts from a reviewer that would hold them for ever:
//
// forbid (principal, action == Ammp::Action::"request_review", resource)
// when { context.kind_retention == "perpetual-with-consent" };
//
// To refuse a question that is mostly personal details:
//
// forbid (principal, action in Ammp::Action::"free-form", resource)
// when { context.scrubbed.count > 10 };
