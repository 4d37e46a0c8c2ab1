"""DICOM over the network: being called, and calling."""
