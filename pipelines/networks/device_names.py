"""What a setting may call a device. This is apart from `device`, so that settings are read without torch."""

DEVICE_NAMES = r"auto|cpu|cuda(:\d{1,2})?"
