// For the stages that work on the graph, whose generated headers are half the work of compiling a
// pass.
#include "dialects/Precompiled.h"

#include "dialects/Graph/Generics.h"
