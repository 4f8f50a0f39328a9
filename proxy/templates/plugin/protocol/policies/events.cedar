// The plugin says what a message is. Only a rule lets it pass.
@id("deployments")
permit (principal, action == Hook::Action::"deliver", resource)
when { context.event == "deployed" };
