// Built in and always on: what AMMP prohibits, and what a server's own card rules out.

@id("baseline/ammp-not-offered")
forbid (principal, action in [Ammp::Action::"mentoring", Ammp::Action::"review"], resource)
unless { context.offered };

// §4.1 and §7.1: no conformant mentor keeps what it is asked.
@id("baseline/ammp-retention")
forbid (principal, action in Ammp::Action::"free-form", resource)
unless { ["no-retention", "metadata-only", "undeclared"].contains(context.retention) };

// §3.4: a person on each side, when a call reaches the server's people.
@id("baseline/ammp-human-gate")
forbid (principal, action == Ammp::Action::"escalate_to_human_mentor", resource)
unless { context.approvals.contains(principal.compartment) && context.approvals.contains(resource.compartment) };

// §3.1 and §7.5: the other way is never open, whoever approves.
@id("baseline/ammp-no-contact")
forbid (principal, action in Mcp::Action::"server-request", resource)
when { context.protocol == "ammp" };
