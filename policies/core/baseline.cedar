// Built in and always on, for every protocol.

@id("baseline/peer-standing")
forbid (principal, action, resource)
unless {
  principal.trust == Trust::"trusted" ||
  (principal.trust == Trust::"quarantined" && action in Action::"report") ||
  (principal.trust == Trust::"offline" && action in Action::"return") ||
  (action in Action::"enrol" &&
   [Trust::"discovered", Trust::"pending", Trust::"offline", Trust::"stale"].contains(principal.trust)) ||
  action in Action::"restrict"
};

@id("baseline/agent-standing")
forbid (principal, action, resource)
unless {
  resource.trust == Trust::"trusted" ||
  (resource.trust == Trust::"quarantined" && action in Action::"observe") ||
  action in Action::"restrict"
};

@id("baseline/sealed-compartments")
forbid (principal, action, resource)
unless { principal.compartment == resource.compartment || context.granted };

@id("baseline/evidence-denies")
forbid (principal, action, resource)
when { context.evidence.denied }
unless { action in Action::"restrict" };
