// Nothing passes without a permit. Saving this file reloads it; `hornwork check` tests it first.
// Whatever is permitted here, a caller reaches only its own tasks and contexts, and a push URL must be
// among the `callbacks` of its peer or of the route.

@id("a2a-use")
permit (
    principal,
    action in [A2a::Action::"card", A2a::Action::"send_message", A2a::Action::"task", A2a::Action::"push"],
    resource
)
when { context.protocol == "a2a" };

// To keep files away from the agent:
//
// forbid (principal, action == A2a::Action::"send_message", resource)
// when { context.parts.contains("file") };
