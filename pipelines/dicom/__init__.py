"""Reading DICOM: tolerant of what scanners and anonymisers write, and never guessing at geometry."""
