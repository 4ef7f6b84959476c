#include "bindings/arrays.hpp"
#include "bindings/register.hpp"
#include "common/parallel.hpp"
#include "kernels/decorrelation.hpp"
#include "kernels/linear_svm.hpp"
#include "kernels/weighted_gram.hpp"

namespace lightkern::bindings {
namespace {

template <class T>
Array<double> gram(const FeatureRows<T>& rows, const Array<double>& shift, const Array<double>& targets,
                   const Array<double>& weights, int n_threads) {
  const Vector<double> offset = vector_view(shift);
  const auto y = matrix_view(targets);
  const auto w = vector_view(weights);
  Array<double> out({rows.n_components() + 1, rows.n_components() + 1 + y.cols()});
  auto view = mutable_matrix_view(out);
  run_released([&] { weighted_gram(rows, offset, y, w, view, n_threads); });
  return out;
}

template <class T>
py::tuple fit_svms(const FeatureRows<T>& rows, const Array<double>& shift, Array<float> storage,
                   const Array<std::int64_t>& labels, const Array<double>& costs,
                   const Array<std::int64_t>& contests, const SvmSettings& settings, int n_threads) {
  const Vector<double> offset = vector_view(shift);
  auto kept = mutable_matrix_view(storage);
  const auto y = vector_view(labels);
  const auto c = vector_view(costs);
  const auto sides = matrix_view(contests);
  require(sides.cols() == 2, "a contest is a positive and a negative class");
  const Index count = sides.rows();
  Array<double> weights({count, rows.n_components()}), intercepts(count);
  Array<std::int64_t> n_passes(count);
  Array<bool> converged(count);
  auto weights_out = mutable_matrix_view(weights);
  auto intercepts_out = mutable_vector_view(intercepts);
  auto n_passes_out = mutable_vector_view(n_passes);
  bool* converged_out = converged.mutable_data();
  run_released([&] {
    const FeatureCache features(rows, offset, kept, n_threads);
    const int threads_each = count < n_threads ? n_threads / static_cast<int>(std::max<Index>(count, 1)) : 1;
    parallel_for(count, n_threads, [&](Index k, int) {
      const SvmSolution solution =
          solve_svm(features, y, c, sides(k, 0), sides(k, 1), settings, threads_each);
      weights_out.row(k) = solution.weights.transpose();
      intercepts_out[k] = solution.intercept - solution.weights.dot(offset);
      n_passes_out[k] = solution.n_passes;
      converged_out[k] = solution.converged;
    });
  });
  return py::make_tuple(weights, intercepts, n_passes, converged);
}

py::tuple dependence(const FeatureRows<double>& rows, Index n_columns, double threshold, double drift_cost,
                     const Array<double>& plain_mean, const Array<double>& weights, Array<double> moments,
                     int n_threads) {
  const DependenceObjective objective{n_columns, threshold, drift_cost, vector_view(plain_mean)};
  const auto w = vector_view(weights);
  auto sums = mutable_matrix_view(moments);
  Array<double> gradient(rows.n_rows());
  auto view = mutable_vector_view(gradient);
  const double value =
      run_released([&] { return weighted_dependence(rows, objective, w, sums, view, n_threads); });
  return py::make_tuple(value, gradient);
}

template <class T>
void register_for_dtype(py::module_& module) {
  module.def("weighted_gram", &gram<T>);
  module.def("fit_svms", &fit_svms<T>, py::arg("rows"), py::arg("shift"), py::arg("storage").noconvert(),
             py::arg("labels"), py::arg("costs"), py::arg("contests"), py::arg("settings"),
             py::arg("n_threads"));
}

}  // namespace

void register_learners(py::module_& module) {
  module.attr("ALL_OTHER_CLASSES") = kAllOtherClasses;
  py::class_<SvmSettings>(module, "SvmSettings", py::module_local())
      .def(py::init<bool, double, Index, double, std::uint64_t>(), py::arg("squared_hinge"),
           py::arg("tolerance"), py::arg("max_passes"), py::arg("mean_square"), py::arg("seed"));
  register_for_dtype<float>(module);
  register_for_dtype<double>(module);
  module.def("weighted_dependence", &dependence, py::arg("rows"), py::arg("n_columns"), py::arg("threshold"),
             py::arg("drift_cost"), py::arg("plain_mean"), py::arg("weights"), py::arg("moments").noconvert(),
             py::arg("n_threads"));
}

}  // namespace lightkern::bindings
