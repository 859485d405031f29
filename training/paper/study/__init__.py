"""The paper's experiments, with wavefix beside its system on the same samples."""
