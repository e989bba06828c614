// What convolutions, pools and transposed convolutions have in common.
#pragma once

#include "compiler/Builder/Ops/Layers.h"

namespace modelc::windows {

/// The index along a spatial axis of the input, for a position and a tap of the window.
using Locate = std::function<Size(size_t axis, const Size &position, const Size &tap)>;

void checkWindow(const Tensor &x, const Window &window);

/// [leading axes..., spatial...] as [leading axes..., positions..., taps...].
Tensor viewWindows(const Tensor &x, const Window &window, const Shape &positions, double pad,
                   const Locate &locate);

Shape getPositions(const Tensor &x, const Window &window);

Shape getKernel(const Window &window);

Shape join(Shape shape, const Shape &more);

/// Splits an axis into [groups, rest].
Tensor splitGroups(const Tensor &x, int64_t axis, int64_t groups);

/// Joins axes 1 and 2.
Tensor joinGroups(const Tensor &x);

/// Windows [batch, group, channel, positions..., taps...] times [group, output, channel, taps...].
Tensor applyFilters(const Tensor &windows, const Tensor &filters);

void checkFilters(const Tensor &x, const Tensor &weights, const Size &channels);

} // namespace modelc::windows
