// NVBit needs this header's device code once in every tool, compiled apart from the probes.
#include "nvbit_tool.h"
