@id("exec-in-a-window")
permit (principal, action == Samp::Action::"exec", resource)
when { context.evidence.allowed && context.findings has ticket };

// The validator counts approvers; policy can ask for one by name.
@id("critical-agents-need-security")
forbid (principal, action == Samp::Action::"exec", resource)
when { resource.labels.contains("critical") }
unless { context.findings has approved_by && context.findings.approved_by.contains("security") };
