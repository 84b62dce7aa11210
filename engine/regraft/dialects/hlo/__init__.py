"""XLA: HLO modules, as text and as HloModuleProto."""
