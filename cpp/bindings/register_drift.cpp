#include "bindings/arrays.hpp"
#include "bindings/register.hpp"
#include "kernels/drift/control_chart.hpp"
#include "kernels/drift/row_signals.hpp"

namespace lightkern::bindings {
namespace {

RowSignals make_row_signals(const Array<double>& centre, const Array<double>& scale,
                            const Array<float>& memory, const Array<float>& gain, const Array<float>& lowest,
                            const Array<float>& highest, const Array<float>& frequencies) {
  return {NumberScaling{vector_view(centre), vector_view(scale), vector_view(memory), vector_view(gain),
                        vector_view(lowest), vector_view(highest)},
          matrix_view(frequencies)};
}

Array<float> signals_of_rows(const RowSignals& signals, const Array<double>& numbers,
                             const Array<std::int32_t>& labels) {
  const auto x = matrix_view(numbers);
  const auto codes = matrix_view(labels);
  Array<float> out({x.rows(), signals.width()});
  auto view = mutable_matrix_view(out);
  Vector<float> previous = Vector<float>::Zero(signals.n_numbers());
  run_released([&] { signals.map(x, codes, previous, view); });
  return out;
}

ControlChart make_control_chart(const Array<float>& means, const Array<float>& rates,
                                const Array<float>& upper, const Array<float>& lower) {
  return {vector_view(means), vector_view(rates), matrix_view(upper), matrix_view(lower)};
}

// The state comes back as new arrays, so an interrupted call leaves the caller's as it was.
py::tuple watch_stream(const ControlChart& chart, const RowSignals& signals, const Array<float>& limits,
                       float threshold, const Array<double>& numbers, const Array<std::int32_t>& labels,
                       const Array<float>& previous, const Array<float>& averages) {
  const auto x = matrix_view(numbers);
  const auto codes = matrix_view(labels);
  const Vector<float> score_limits = vector_view(limits);
  Vector<float> last = vector_view(previous);
  Matrix<float> moving = matrix_view(averages);
  const Watched watched = run_released(
      [&] { return watch_rows(signals, chart, score_limits, threshold, x, codes, last, moving); });
  return py::make_tuple(watched.n_rows, watched.statistic, Array<float>(last.size(), last.data()),
                        Array<float>({moving.rows(), moving.cols()}, moving.data()));
}

Array<float> simulate_streams(const ControlChart& chart, const Array<float>& reference, Index n_streams,
                              Index n_rows, Index block_rows, std::uint64_t seed, int n_threads) {
  const auto rows = matrix_view(reference);
  const StreamSimulation simulation{n_streams, n_rows, block_rows, seed};
  const Matrix<float> highest =
      run_released([&] { return simulate_highest_scores(chart, rows, simulation, n_threads); });
  return Array<float>({highest.rows(), highest.cols()}, highest.data());
}

}  // namespace

void register_drift(py::module_& module) {
  module.attr("SIGNAL_RUN") = kSignalRun;
  module.attr("LARGEST_DEVIATION") = kLargestDeviation;
  py::class_<RowSignals>(module, "RowSignals", py::module_local())
      .def(py::init(&make_row_signals))
      .def("map", &signals_of_rows);
  py::class_<ControlChart>(module, "ControlChart", py::module_local())
      .def(py::init(&make_control_chart))
      .def("watch", &watch_stream)
      .def("simulate", &simulate_streams);
}

}  // namespace lightkern::bindings
