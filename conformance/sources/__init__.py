"""Sources of calls other than the suite: the fuzzer, sweeps, findings and dumped files."""
