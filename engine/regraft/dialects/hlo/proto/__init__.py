"""HloModuleProto."""
