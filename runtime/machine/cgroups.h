// The limits that Linux's control groups put on this process, as Docker, Slurm and systemd set them.
#pragma once

// Each is INFINITY if there is none.
double cgroups_memory_bytes(void);
double cgroups_cores(void); // the CPU time that it may use in a second, which need not be whole
