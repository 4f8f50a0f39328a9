// Built in and always on, for every protocol.

@id("baseline/peer-standing")
forbid (principal, action, resource)
unless { principal.trust == Trust::"trusted" };

@id("baseline/agent-standing")
forbid (principal, action, resource)
unless {
  resource.trust == Trust::"trusted" ||
  (resource.trust == Trust::"quarantined" && action in Action::"observe")
};

@id("baseline/sealed-compartments")
forbid (principal, action, resource)
unless { principal.compartment == resource.compartment || context.granted };
