// With the project's own dialects, whose generated headers are half the work of compiling a pass.
#include "dialects/Precompiled.h"

#include "dialects/Graph/Graph.h"
#include "dialects/Kernel/Kernel.h"
#include "dialects/Schedule/Schedule.h"
