"""Work whose addresses depend on data: gathering, scattering and searching."""
