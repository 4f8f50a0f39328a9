// Nothing passes without a permit. Saving this file reloads it; `hornwork check` tests it first.
// Whatever is permitted here, the baseline still refuses callers and agents that are not trusted,
// and calls across compartments without a grant.

// Sessions, tasks and lists. A list shows a caller only what that caller could be permitted to use.
@id("mcp-session")
permit (principal, action in [Mcp::Action::"session", Mcp::Action::"list"], resource)
when { context.protocol == "mcp" };

// Every tool, prompt and resource.
@id("mcp-use")
permit (principal, action in Mcp::Action::"use", resource)
when { context.protocol == "mcp" };

// What the server may ask of a client: its model, its user, its folders. Remove what yours has no need of.
@id("mcp-server-requests")
permit (
    principal,
    action in [
        Mcp::Action::"sampling/createMessage", Mcp::Action::"elicitation/create", Mcp::Action::"roots/list",
        Mcp::Action::"server/ping", Mcp::Action::"server/tasks"
    ],
    resource
)
when { context.protocol == "mcp" };

// To hide a tool and refuse its calls:
//
// forbid (principal, action == Mcp::Action::"tools/call", resource)
// when { context.tool == "get-env" };
//
// To make a person approve each call of a tool that the server does not mark as harmless:
//
// forbid (principal, action == Mcp::Action::"tools/call", resource)
// when { context.destructive }
// unless { context.approvals.contains(resource.compartment) };
//
// To rule on an argument, name it under the route's `args` first:
//
// forbid (principal, action == Mcp::Action::"tools/call", resource)
// when { context.tool == "read_file" }
// unless { context.args has path && context.args.path == "/srv/public/README" };
