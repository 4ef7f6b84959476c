#include <pybind11/stl.h>

#include "bindings/arrays.hpp"
#include "bindings/register.hpp"
#include "kernels/least_squares.hpp"
#include "kernels/regressors.hpp"

namespace lightkern::bindings {
namespace {

using Part = std::shared_ptr<Regressors>;

Part splines(const Array<double>& values, const std::vector<double>& knots) {
  return std::make_shared<SplineRegressors>(vector_view(values), knots);
}

Part products(const Array<double>& values, std::vector<std::pair<Index, Index>> pairs) {
  return std::make_shared<ProductRegressors>(matrix_view(values), std::move(pairs));
}

Part fourier(const Array<double>& values, const FourierBasis& basis) {
  return std::make_shared<FourierRegressors>(matrix_view(values), basis);
}

Part stored(std::vector<Part> parts, int n_threads) {
  const Design design(std::move(parts));
  Part part;
  run_released([&] { part = std::make_shared<StoredRegressors>(design, n_threads); });
  return part;
}

Array<double> normal_equations_of(std::vector<Part> parts, const Array<double>& targets, Index first,
                                  int n_threads) {
  const Design design(std::move(parts));
  const auto target_view = matrix_view(targets);
  require(first >= 0 && first <= design.width(), "the first new column lies outside the design");
  Array<double> out({design.width(), design.width() - first + target_view.cols()});
  auto out_view = mutable_matrix_view(out);
  run_released([&] { normal_equations(design, target_view, out_view, n_threads); });
  return out;
}

Array<double> fitted_values_of(std::vector<Part> parts, const Array<double>& coefficients,
                               const Array<double>& whitener, int n_threads) {
  const Design design(std::move(parts));
  const auto coefficient_view = matrix_view(coefficients);
  const auto whitener_view = matrix_view(whitener);
  Array<double> out({design.n_rows(), coefficient_view.cols() + 1});
  auto out_view = mutable_matrix_view(out);
  run_released([&] { fitted_values(design, coefficient_view, whitener_view, out_view, n_threads); });
  return out;
}

}  // namespace

void register_conditional(py::module_& module) {
  py::class_<Regressors, Part>(module, "Regressors", py::module_local())
      .def_property_readonly("width", &Regressors::width);
  module.def("splines", &splines, py::arg("values").noconvert(), py::arg("knots"));
  module.def("products", &products, py::arg("values").noconvert(), py::arg("pairs"));
  module.def("fourier", &fourier, py::arg("values").noconvert(), py::arg("basis"));
  module.def("stored", &stored, py::arg("design"), py::arg("n_threads"));
  module.def("normal_equations", &normal_equations_of, py::arg("design"), py::arg("targets").noconvert(),
             py::arg("first"), py::arg("n_threads"));
  module.def("fitted_values", &fitted_values_of, py::arg("design"), py::arg("coefficients").noconvert(),
             py::arg("whitener").noconvert(), py::arg("n_threads"));
}

}  // namespace lightkern::bindings
