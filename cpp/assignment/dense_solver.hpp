#pragma once

#include "assignment/table_losses.hpp"

namespace lightkern {

// The column of each row in a matching of least total cost. There must be no more rows than
// columns; +infinity forbids a pair.
Indexes assign_dense(ConstMatrixView<double> costs);

}  // namespace lightkern
