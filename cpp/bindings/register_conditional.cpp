#include <pybind11/stl.h>

#include "bindings/arrays.hpp"
#include "bindings/register.hpp"
#include "kernels/conditional/dependent_rows.hpp"
#include "kernels/conditional/least_squares.hpp"
#include "kernels/conditional/levels.hpp"
#include "kernels/conditional/polynomial_curve.hpp"
#include "kernels/conditional/regressors.hpp"

namespace lightkern::bindings {
namespace {

using Part = std::shared_ptr<Regressors>;

// Regressors are made and dropped only by Python, so the array is released under the GIL.
SharedMatrix shared(const Array<double>& values) {
  return {matrix_view(values), std::make_shared<py::object>(values)};
}

py::list levels_of(const Array<double>& table, int n_threads) {
  const auto view = matrix_view(table);
  py::list columns;
  for (Levels& levels : run_released([&] { return find_levels(view, n_threads); })) {
    const Levels moved = std::move(levels);  // freed as soon as it is copied
    columns.append(py::make_tuple(Array<double>(moved.values.size(), moved.values.data()),
                                  Array<Index>(moved.codes.size(), moved.codes.data()),
                                  Array<Index>(moved.counts.size(), moved.counts.data())));
  }
  return columns;
}

Array<double> curve_sums(const Array<double>& index, const Array<double>& target) {
  Array<double> out({kCurveTerms, kCurveTerms + 1});
  curve_normal_equations(vector_view(index), vector_view(target), mutable_matrix_view(out));
  return out;
}

py::tuple curve_at(const Array<double>& index, const Array<double>& weights) {
  Array<double> values(index.size()), slopes(index.size());
  evaluate_curve(vector_view(index), vector_view(weights), mutable_vector_view(values),
                 mutable_vector_view(slopes));
  return py::make_tuple(values, slopes);
}

Part splines(const Array<double>& values, const std::vector<double>& knots) {
  return std::make_shared<SplineRegressors>(vector_view(values), knots);
}

Part products(const Array<double>& values, std::vector<std::pair<Index, Index>> pairs) {
  return std::make_shared<ProductRegressors>(shared(values), std::move(pairs));
}

Part fourier(const Array<double>& values, const FourierBasis& basis) {
  return std::make_shared<FourierRegressors>(shared(values), basis);
}

GroupStarts groups_from(const Array<std::int64_t>& starts) {
  const auto view = vector_view(starts);
  return {view.begin(), view.end()};
}

Part columns(const Array<double>& values) { return std::make_shared<StoredRegressors>(shared(values)); }

Part filtered(std::vector<Part> parts, const Array<std::int32_t>& depths, const Array<double>& filters) {
  return std::make_shared<FilteredRegressors>(Design(std::move(parts)), vector_view(depths),
                                              matrix_view(filters));
}

Part within_groups(std::vector<Part> parts, const Array<std::int64_t>& starts,
                   const Array<double>& directions, int n_threads) {
  const Design design(std::move(parts));
  const GroupStarts groups = groups_from(starts);
  const auto direction_view = matrix_view(directions);
  Part part;
  run_released(
      [&] { part = std::make_shared<WithinGroupRegressors>(design, groups, direction_view, n_threads); });
  return part;
}

Array<double> values_of(std::vector<Part> parts, int n_threads) {
  const Design design(std::move(parts));
  Array<double> out({design.n_rows(), design.width()});
  auto out_view = mutable_matrix_view(out);
  run_released([&] { evaluate(design, out_view, n_threads); });
  return out;
}

Array<double> group_sums_of(std::vector<Part> parts, const Array<std::int64_t>& starts, int n_threads) {
  const Design design(std::move(parts));
  const GroupStarts groups = groups_from(starts);
  Array<double> out({static_cast<Index>(groups.size()) - 1, design.width()});
  auto out_view = mutable_matrix_view(out);
  run_released([&] { group_sums(design, groups, out_view, n_threads); });
  return out;
}

Array<double> partial_autocorrelations_of(const Array<double>& series, const Array<std::int32_t>& depths,
                                          Index max_lag) {
  const auto series_view = matrix_view(series);
  const auto depth_view = vector_view(depths);
  const Vector<double> correlations =
      run_released([&] { return partial_autocorrelations(series_view, depth_view, max_lag); });
  return Array<double>(correlations.size(), correlations.data());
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
      .def_property_readonly("width", &Regressors::width)
      .def_property_readonly("is_sparse", [](const Regressors& part) { return part.as_sparse() != nullptr; });
  module.def("levels", &levels_of, py::arg("table").noconvert(), py::arg("n_threads"));
  module.def("curve_sums", &curve_sums, py::arg("index").noconvert(), py::arg("target").noconvert());
  module.def("curve_at", &curve_at, py::arg("index").noconvert(), py::arg("weights").noconvert());
  module.def("splines", &splines, py::arg("values").noconvert(), py::arg("knots"));
  module.def("products", &products, py::arg("values").noconvert(), py::arg("pairs"));
  module.def("fourier", &fourier, py::arg("values").noconvert(), py::arg("basis"));
  module.def("columns", &columns, py::arg("values").noconvert());
  module.def("filtered", &filtered, py::arg("design"), py::arg("depths").noconvert(),
             py::arg("filters").noconvert());
  module.def("within_groups", &within_groups, py::arg("design"), py::arg("starts").noconvert(),
             py::arg("directions").noconvert(), py::arg("n_threads"));
  module.def("values", &values_of, py::arg("design"), py::arg("n_threads"));
  module.def("group_sums", &group_sums_of, py::arg("design"), py::arg("starts").noconvert(),
             py::arg("n_threads"));
  module.def("partial_autocorrelations", &partial_autocorrelations_of, py::arg("series").noconvert(),
             py::arg("depths").noconvert(), py::arg("max_lag"));
  module.def("normal_equations", &normal_equations_of, py::arg("design"), py::arg("targets").noconvert(),
             py::arg("first"), py::arg("n_threads"));
  module.def("fitted_values", &fitted_values_of, py::arg("design"), py::arg("coefficients").noconvert(),
             py::arg("whitener").noconvert(), py::arg("n_threads"));
}

}  // namespace lightkern::bindings
