"""Raw IQ samples from recordings and from GNU Radio, cut into blocks."""
