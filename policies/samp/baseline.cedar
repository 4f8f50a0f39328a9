// Built in and always on: what each autonomy class of SAMP §6 rules out. No class grants anything.

@id("baseline/samp-advisory")
forbid (principal, action in [Samp::Action::"config", Samp::Action::"exec"], resource)
when { resource.autonomy == Autonomy::"advisory" };

@id("baseline/samp-readonly")
forbid (principal, action == Samp::Action::"exec", resource)
when { resource.autonomy == Autonomy::"operational-readonly" };

@id("baseline/samp-critical")
forbid (principal, action in [Samp::Action::"config", Samp::Action::"exec"], resource)
when { resource.autonomy == Autonomy::"critical-write" }
unless {
  (context.evidence.allowed && context.evidence.challenged) ||
  context.approvals.contains(resource.compartment)
};
