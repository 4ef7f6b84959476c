#include <pybind11/stl.h>

#include <memory>

#include "bindings/arrays.hpp"
#include "bindings/register.hpp"
#include "kernels/features/distances.hpp"
#include "kernels/features/feature_rows.hpp"
#include "kernels/features/sorted_columns.hpp"

namespace lightkern::bindings {
namespace {

FourierBasis make_basis(const Array<double>& frequencies, const Array<double>& phases,
                        const Array<double>& centre, const Array<double>& scale, Index n_components) {
  FourierBasis basis{matrix_view(frequencies), vector_view(phases), vector_view(centre), vector_view(scale),
                     n_components};
  basis.check();
  return basis;
}

template <class T>
std::unique_ptr<FeatureRows<T>> dense_rows(const FourierBasis& basis, const Array<T>& x) {
  return std::make_unique<DenseFeatureRows<T>>(basis, matrix_view(x));
}

template <class T>
std::unique_ptr<FeatureRows<T>> sparse_rows(const Array<double>& frequencies, const Array<T>& values,
                                            const Array<std::int64_t>& columns,
                                            const Array<std::int64_t>& row_starts,
                                            const Array<double>& phases, Index n_components) {
  require(values.size() == columns.size(),
          "the sparse matrix is damaged: its data and indices differ in length");
  const CsrView<T> x{values.data(), columns.data(), values.size(), row_starts.data(), row_starts.size() - 1};
  return std::make_unique<SparseFeatureRows<T>>(matrix_view(frequencies), vector_view(phases), n_components,
                                                x);
}

template <class T>
void register_rows(py::module_& module, const char* name) {
  py::class_<FeatureRows<T>> rows_class(module, name, py::module_local());
  rows_class
      .def("transform",
           [](const FeatureRows<T>& rows, int n_threads) {
             Array<T> out({rows.n_rows(), rows.n_components()});
             auto view = mutable_matrix_view(out);
             run_released([&] { transform<T>(rows, view, n_threads); });
             return out;
           })
      .def("project", [](const FeatureRows<T>& rows, const Array<double>& coefficients, int n_threads) {
        const auto weights = matrix_view(coefficients);
        Array<double> out({rows.n_rows(), weights.rows()});
        auto view = mutable_matrix_view(out);
        run_released([&] { project<T>(rows, weights, view, n_threads); });
        return out;
      });
  rows_class.def_static("dense", &dense_rows<T>, py::arg("basis"), py::arg("x").noconvert(),
                        py::keep_alive<0, 2>());
  rows_class.def_static("sparse", &sparse_rows<T>, py::arg("frequencies").noconvert(),
                        py::arg("values").noconvert(), py::arg("columns").noconvert(),
                        py::arg("row_starts").noconvert(), py::arg("phases"), py::arg("n_components"),
                        py::keep_alive<0, 1>(), py::keep_alive<0, 2>(), py::keep_alive<0, 3>(),
                        py::keep_alive<0, 4>());
}

}  // namespace

void register_features(py::module_& module) {
  py::class_<FourierBasis>(module, "Basis", py::module_local()).def(py::init(&make_basis));
  register_rows<float>(module, "Rows32");
  register_rows<double>(module, "Rows64");
  module.def(
      "add_pair_distances",
      [](const Array<double>& points, bool is_l1, Array<double>& distances) {
        const auto rows = matrix_view(points);
        auto sums = mutable_vector_view(distances);
        run_released([&] { add_pair_distances(rows, is_l1, sums); });
      },
      py::arg("points").noconvert(), py::arg("is_l1"), py::arg("distances").noconvert());
  module.def(
      "positive_medians", [](const Array<double>& values) { return positive_medians(vector_view(values)); },
      py::arg("values").noconvert());
  module.def("median_deviations", [](const Array<double>& sorted) {
    const auto columns = matrix_view(sorted);
    Array<double> medians(columns.rows()), deviations(columns.rows());
    median_deviations(columns, mutable_vector_view(medians), mutable_vector_view(deviations));
    return py::make_tuple(medians, deviations);
  });
  module.def("columns_with_near_values", [](const Array<double>& sorted, double tolerance) {
    return columns_with_near_values(matrix_view(sorted), tolerance);
  });
}

}  // namespace lightkern::bindings
