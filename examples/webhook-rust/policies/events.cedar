@id("tested-deploys")
permit (principal, action == Release::Action::"deploy", resource)
when { context.tests_passed };

@id("rollbacks")
permit (principal, action == Release::Action::"rollback", resource);

@id("production-needs-approval")
forbid (principal, action == Release::Action::"deploy", resource)
when { context.environment == "production" }
unless { context.approvals.contains(resource.compartment) };
