#pragma once

#include "support/matrix.hpp"

namespace opvet {

// One-sided Jacobi: makes finite rows orthogonal, and gives the orthogonal matrix by which it multiplied them.
Matrix<double> orthogonalize_rows(Matrix<double>& rows);
Matrix<long double> orthogonalize_rows(Matrix<long double>& rows);

}  // namespace opvet
