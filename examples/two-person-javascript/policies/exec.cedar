@id("exec-on-two-approvals")
permit (principal, action == Samp::Action::"exec", resource)
when { context.evidence.allowed && context.findings has teams };

@id("critical-agents-need-security")
forbid (principal, action == Samp::Action::"exec", resource)
when { resource.autonomy == Autonomy::"critical-write" }
unless { context.findings has teams && context.findings.teams.contains("security") };
