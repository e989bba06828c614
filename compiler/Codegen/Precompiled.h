// For the stages that work on kernels.
#include "compiler/Weights/Precompiled.h"

#include "dialects/Kernel/Kernel.h"
#include "dialects/Schedule/Schedule.h"
#include "dialects/Tile/Tile.h"
