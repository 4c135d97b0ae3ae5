MemcpyHtoD,0x00007f2000000000,4096
kernel-6-ctx_0xa0.traceg
kernel-7-ctx_0xa0.traceg
kernel-8-ctx_0xa0.traceg
kernel-9-ctx_0xa0.traceg
kernel-10-ctx_0xa0.traceg
kernel-11-ctx_0xa0.traceg
