// Evidence permits nothing by itself. This rule makes it count, and reads what the validator found.
@id("exec-on-a-ticket")
permit (principal, action == Samp::Action::"exec", resource)
when { context.evidence.allowed && context.findings has ticket };
