@id("exec-after-a-scan")
permit (principal, action == Samp::Action::"exec", resource)
when { context.evidence.allowed && context.findings has worst_severity };

@id("critical-agents-get-no-waivers")
forbid (principal, action == Samp::Action::"exec", resource)
when { resource.autonomy == Autonomy::"critical-write" }
unless { context.findings has waived && context.findings.waived.isEmpty() };
