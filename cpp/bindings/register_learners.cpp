#include <pybind11/stl.h>

#include <memory>

#include "bindings/arrays.hpp"
#include "bindings/register.hpp"
#include "common/parallel.hpp"
#include "kernels/features/weighted_gram.hpp"
#include "kernels/learners/decorrelation.hpp"
#include "kernels/learners/linear_svm.hpp"
#include "kernels/learners/network_descent.hpp"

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
                   const Array<std::int64_t>& class_pairs, const SvmSettings& settings, int n_threads) {
  const Vector<double> offset = vector_view(shift);
  auto kept = mutable_matrix_view(storage);
  const auto y = vector_view(labels);
  const auto c = vector_view(costs);
  const auto sides = matrix_view(class_pairs);
  require(sides.cols() == 2, "a class pair is a positive and a negative class");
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
             py::arg("labels"), py::arg("costs"), py::arg("class_pairs"), py::arg("settings"),
             py::arg("n_threads"));
}

template <class Item, class Stored>
std::vector<Item> as_vector(const Array<Stored>& array) {
  const auto view = vector_view(array);
  return {view.data(), view.data() + view.size()};
}

NetworkShape make_network_shape(const Array<std::int32_t>& column_sizes,
                                const Array<std::int32_t>& coordinate_columns,
                                const Array<std::int32_t>& term_starts,
                                const Array<std::int32_t>& term_coordinates, Index n_outputs) {
  return {as_vector<std::int32_t>(column_sizes), as_vector<std::int32_t>(coordinate_columns),
          as_vector<std::int32_t>(term_starts), as_vector<std::int32_t>(term_coordinates), n_outputs};
}

const float* network_parameters(const NetworkShape& shape, const Array<float>& parameters) {
  require(vector_view(parameters).size() == shape.n_parameters(), "the parameters do not fit the network");
  return parameters.data();
}

Array<float> outputs_of_network(const NetworkShape& shape, const Array<float>& parameters,
                                const Array<float>& positions, int n_threads) {
  const float* values = network_parameters(shape, parameters);
  const auto rows = matrix_view(positions);
  Array<float> out({rows.rows(), shape.n_outputs()});
  auto view = mutable_matrix_view(out);
  run_released([&] { network_outputs(shape, values, rows, view, n_threads); });
  return out;
}

std::unique_ptr<FeatureRows<float>> features_of_network(const NetworkShape& shape,
                                                        const Array<float>& parameters,
                                                        const Array<float>& positions,
                                                        const Array<std::int32_t>& features) {
  return std::make_unique<NetworkFeatureRows>(shape, vector_view(parameters), matrix_view(positions),
                                              as_vector<std::int32_t>(features));
}

Array<double> effects_in_network(const NetworkShape& shape, const Array<float>& parameters,
                                 const Array<float>& positions, const Array<float>& weights) {
  const float* values = network_parameters(shape, parameters);
  const auto rows = matrix_view(positions);
  const auto row_weights = vector_view(weights);
  const Vector<double> effects =
      run_released([&] { return shuffle_effects(shape, values, rows, row_weights); });
  return Array<double>(effects.size(), effects.data());
}

std::unique_ptr<NetworkDescent> make_descent(const NetworkShape& shape, const Array<float>& parameters,
                                             const Array<float>& positions, const Array<float>& targets,
                                             const Array<float>& weights, bool is_classes,
                                             const Array<std::int64_t>& training,
                                             const Array<std::int64_t>& held_out,
                                             const DescentSettings& settings) {
  const LabelledRows rows{matrix_view(positions), vector_view(targets), vector_view(weights),
                          is_classes ? NetworkLoss::log : NetworkLoss::squared};
  require(is_classes || shape.n_outputs() == 1, "a regression has one output");
  return std::make_unique<NetworkDescent>(shape, vector_view(parameters), rows, as_vector<Index>(training),
                                          as_vector<Index>(held_out), settings);
}

std::vector<double> descend_together(const std::vector<NetworkDescent*>& descents, Index n_steps,
                                     int n_threads) {
  std::vector<double> losses(descents.size());
  run_released([&] {
    parallel_for(static_cast<Index>(descents.size()), n_threads, [&](Index k, int /*worker*/) {
      descents[k]->take_steps(n_steps);
      losses[k] = descents[k]->held_out_loss();
    });
  });
  return losses;
}

void register_cosine_network(py::module_& module) {
  py::class_<NetworkShape>(module, "NetworkShape", py::module_local())
      .def(py::init(&make_network_shape))
      .def("outputs", &outputs_of_network)
      .def("features", &features_of_network, py::arg("parameters"), py::arg("positions").noconvert(),
           py::arg("features"), py::keep_alive<0, 3>())
      .def("shuffle_effects", &effects_in_network);
  py::class_<StepRule>(module, "StepRule", py::module_local())
      .def(py::init<Index, Index, float, float, float, float>());
  py::class_<DescentSettings>(module, "DescentSettings", py::module_local())
      .def(py::init<std::vector<StepRule>, std::vector<float>, Index, float, std::uint64_t>());
  py::class_<NetworkDescent>(module, "NetworkDescent", py::module_local())
      .def(py::init(&make_descent), py::arg("shape"), py::arg("parameters"), py::arg("positions").noconvert(),
           py::arg("targets").noconvert(), py::arg("weights").noconvert(), py::arg("is_classes"),
           py::arg("training"), py::arg("held_out"), py::arg("settings"), py::keep_alive<1, 4>(),
           py::keep_alive<1, 5>(), py::keep_alive<1, 6>())
      .def("average", [](const NetworkDescent& descent) {
        return Array<float>(descent.average().size(), descent.average().data());
      });
  module.def("descend", &descend_together);
}

}  // namespace

void register_learners(py::module_& module) {
  module.attr("ALL_OTHER_CLASSES") = kAllOtherClasses;
  py::class_<SvmSettings>(module, "SvmSettings", py::module_local())
      .def(py::init<bool, double, Index, double, std::uint64_t>(), py::arg("squared_hinge"),
           py::arg("tolerance"), py::arg("max_passes"), py::arg("mean_square"), py::arg("seed"));
  register_for_dtype<float>(module);
  register_for_dtype<double>(module);
  register_cosine_network(module);
  module.def("weighted_dependence", &dependence, py::arg("rows"), py::arg("n_columns"), py::arg("threshold"),
             py::arg("drift_cost"), py::arg("plain_mean"), py::arg("weights"), py::arg("moments").noconvert(),
             py::arg("n_threads"));
}

}  // namespace lightkern::bindings
