// Discrete Fourier transforms along the last axis.
#pragma once

#include "compiler/Builder/Core/Ops.h"

namespace modelc {

struct Complex {
  /// `imaginary` is null for real values.
  Tensor real, imaginary;
};

/// The first `bins` frequencies of the signal, cut or padded with zeros to `length`.
Complex fourier(const Complex &signal, const Size &length, const Size &bins);
Complex inverseFourier(const Complex &spectrum, const Size &length);
/// The real signal whose frequencies from 0 to `length / 2` are given.
Tensor inverseRealFourier(const Complex &spectrum, const Size &length);

} // namespace modelc
