// Minimax fits that every target's erf shares. The coefficients go from the highest power down.
#pragma once

#include <array>

namespace gkfuse {

/// erf(x) / x - 1 in x^2, for |x| <= 1
constexpr std::array kErfNearZero = {7.85386146e-05, -0.000801019371, 0.00518832775, -0.0268538129,
                                     0.112835854,    -0.37612626,     0.128379166};

/// log(1 - erf(x)) in x - 1, for 1 <= x <= 4
constexpr std::array kErfLogTail = {0.000185574216, -0.00182616408, 0.00989089347, -0.0415006876,
                                    -0.84311831,    -2.6389668,     -1.84960556};

}  // namespace gkfuse
