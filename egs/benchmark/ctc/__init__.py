"""CTC decoding beside pyctcdecode and flashlight-text."""
