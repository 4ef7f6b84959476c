#include <pybind11/stl.h>

#include <algorithm>
#include <cstdint>
#include <tuple>
#include <vector>

#include "bindings/arrays.hpp"
#include "bindings/register.hpp"
#include "kernels/statistics/exact_statistics.hpp"
#include "kernels/statistics/feature_moments.hpp"
#include "kernels/statistics/groups.hpp"
#include "kernels/statistics/limit.hpp"
#include "kernels/statistics/permutations.hpp"
#include "kernels/statistics/rare_rows.hpp"
#include "kernels/statistics/shifts.hpp"
#include "kernels/statistics/splitting.hpp"
#include "kernels/statistics/stored_features.hpp"

namespace lightkern::bindings {
namespace {

using Doubles = Array<double>;
using Starts = Array<std::int64_t>;

Doubles to_array(const Matrix<double>& values) {
  return Doubles({values.rows(), values.cols()}, values.data());
}
Doubles to_array(const Vector<double>& values) { return Doubles(values.size(), values.data()); }

Strata to_strata(const Starts& starts) {
  const auto view = vector_view(starts);
  return Strata({view.begin(), view.end()});
}

template <class T>
py::tuple moments_of(const std::vector<Array<T>>& rows, const std::vector<const FourierBasis*>& bases,
                     const std::vector<Doubles>& shifts, bool with_second_moments, int n_threads) {
  require(rows.size() == bases.size() && rows.size() == shifts.size(),
          "each variable needs a basis and a shift");
  std::vector<FeatureStream<T>> streams;
  streams.reserve(rows.size());
  for (std::size_t v = 0; v < rows.size(); ++v) {
    require(bases[v] != nullptr, "each variable needs a basis");
    streams.push_back(
        {matrix_view(rows[v]), FeatureMap<T>(*bases[v]), vector_view(shifts[v]).template cast<T>()});
  }
  const auto result = run_released([&] { return stream_moments(streams, with_second_moments, n_threads); });
  py::list variables;
  for (const FeatureSums<double>& sums : result.variables) {
    variables.append(
        py::make_tuple(to_array(sums.first), to_array(sums.second), to_array(sums.third), sums.fourth));
  }
  const NormProducts<double>& norms = result.norm_products;
  return py::make_tuple(variables, to_array(result.cross),
                        py::make_tuple(norms.both, to_array(norms.along_x), to_array(norms.along_y)));
}

void register_exact(py::module_& module) {
  py::enum_<KernelKind>(module, "KernelKind", py::module_local())
      .value("gaussian", KernelKind::gaussian)
      .value("laplacian", KernelKind::laplacian)
      .value("matern_1_2", KernelKind::matern_1_2)
      .value("matern_3_2", KernelKind::matern_3_2)
      .value("matern_5_2", KernelKind::matern_5_2)
      .value("linear", KernelKind::linear);
  py::class_<ExactKernel>(module, "ExactKernel", py::module_local())
      .def(py::init([](const Doubles& points, KernelKind kind, double gamma) {
        return ExactKernel(matrix_view(points), kind, gamma);
      }))
      .def("matrix", [](const ExactKernel& kernel, int n_threads) {
        Doubles out({kernel.size(), kernel.size()});
        auto view = mutable_matrix_view(out);
        run_released([&] { fill_kernel_matrix(kernel, view, n_threads); });
        return out;
      });
  module.def("exact_traces", [](const ExactKernel& x, const ExactKernel& y, int n_threads) {
    const ExactTraces traces = run_released([&] { return exact_traces(x, y, n_threads); });
    const auto as_tuple = [](const KernelTraces& t) {
      return std::tuple(t.trace, t.square, t.diagonal_square, to_array(t.diagonal));
    };
    return std::tuple(traces.cross, as_tuple(traces.x), as_tuple(traces.y));
  });
}

void register_stored(py::module_& module) {
  module.def("project_features", [](const FourierBasis& basis, const Doubles& x, const Doubles& directions,
                                    int n_threads) {
    const auto rows = matrix_view(x);
    const auto onto = matrix_view(directions);
    Doubles out({rows.rows(), onto.cols()});
    auto view = mutable_matrix_view(out);
    run_released([&] { project_features(FeatureMap<double>(basis), rows, onto, view, n_threads); });
    return out;
  });
  module.def("cross_product", [](const Doubles& a, const Doubles& b, int n_threads) {
    const auto left = matrix_view(a);
    const auto right = matrix_view(b);
    return to_array(run_released([&] { return cross_product(left, right, n_threads); }));
  });
  module.def("gram_matrix", [](const Doubles& a, int n_threads) {
    const auto rows = matrix_view(a);
    Doubles out({rows.rows(), rows.rows()});
    auto view = mutable_matrix_view(out);
    run_released([&] { fill_gram_matrix(rows, view, n_threads); });
    return out;
  });
  module.def(
      "centre_strata",
      [](Doubles& rows, const Starts& starts) {
        auto view = mutable_matrix_view(rows);
        const Strata strata = to_strata(starts);
        return to_array(run_released([&] { return centre_strata(view, strata); }));
      },
      py::arg("rows").noconvert(), py::arg("starts"));
  module.def("stratum_scatters", [](const Doubles& a, const Starts& starts, int n_threads) {
    const auto rows = matrix_view(a);
    const Strata strata = to_strata(starts);
    Doubles out({strata.count(), rows.cols() * rows.cols()});
    auto view = mutable_matrix_view(out);
    run_released([&] { stratum_scatters(rows, strata, view, n_threads); });
    return out;
  });
}

void register_dependent_rows(py::module_& module) {
  module.def(
      "add_group_sums",
      [](const Doubles& a, const Starts& groups, Doubles& sums) {
        const auto rows = matrix_view(a);
        const auto group_of_row = vector_view(groups);
        auto view = mutable_matrix_view(sums);
        run_released([&] { add_group_sums(rows, group_of_row, view); });
      },
      py::arg("rows"), py::arg("groups"), py::arg("sums").noconvert());
  module.def("stratum_cross_products", [](const Doubles& a, const Doubles& b, const Starts& starts, Index lag,
                                          Index n_sums, int n_threads) {
    const auto left = matrix_view(a);
    const auto right = matrix_view(b);
    const Strata strata = to_strata(starts);
    return to_array(
        run_released([&] { return stratum_cross_products(left, right, strata, lag, n_sums, n_threads); }));
  });
  module.def("shifted_cross_products", [](const Doubles& a, const Doubles& b, const Starts& starts,
                                          const std::vector<Index>& circles, Index n_shifts, int n_threads) {
    const auto left = matrix_view(a);
    const auto right = matrix_view(b);
    const Strata strata = to_strata(starts);
    return to_array(run_released(
        [&] { return shifted_cross_products(left, right, strata, circles, n_shifts, n_threads); }));
  });
  module.def("neighbour_products", [](const Doubles& a, const Starts& starts, Index n_lags) {
    const auto rows = matrix_view(a);
    const Strata strata = to_strata(starts);
    return to_array(run_released([&] { return neighbour_products(rows, strata, n_lags); }));
  });
  module.def("flipped_statistics", [](const Doubles& a, std::uint64_t seed, Index first, Index count,
                                      int n_threads) {
    const auto rows = matrix_view(a);
    return to_array(run_released([&] { return flipped_statistics(rows, {seed, first, count}, n_threads); }));
  });
}

template <auto Statistics>
Doubles permuted(const Doubles& a, const Doubles& b, const Starts& starts, std::uint64_t seed, Index first,
                 Index count, int n_threads) {
  const auto left = matrix_view(a);
  const auto right = matrix_view(b);
  const Strata strata = to_strata(starts);
  return to_array(
      run_released([&] { return Statistics(left, right, strata, {seed, first, count}, n_threads); }));
}

void register_limit(py::module_& module) {
  module.def("compress_scatter", [](const Array<double>& scatter) {
    const std::optional<Matrix<double>> small = compress_scatter(matrix_view(scatter));
    return small ? Array<double>({small->rows(), small->cols()}, small->data()) : scatter;
  });
  module.def("saddlepoint_tail",
             [](double value, const Array<double>& weights, const Array<double>& degrees) {
               return saddlepoint_tail(value, vector_view(weights), vector_view(degrees));
             });
}

void register_far_tails(py::module_& module) {
  module.def("permuted_rare_statistics", [](const Doubles& a, const Doubles& b, std::uint64_t seed,
                                            Index first, Index count, int n_threads) {
    const auto rare = matrix_view(a);
    const auto partners = matrix_view(b);
    return to_array(run_released(
        [&] { return permuted_rare_statistics(rare, partners, {seed, first, count}, n_threads); }));
  });
  module.def("split_tail", [](const Doubles& k, const Doubles& l, const Starts& starts, std::uint64_t seed,
                              double smallest_share, int n_threads) {
    const auto left = matrix_view(k);
    const auto right = matrix_view(l);
    const Strata strata = to_strata(starts);
    const TailEstimate estimate =
        run_released([&] { return split_tail(left, right, strata, seed, smallest_share, n_threads); });
    return std::tuple(estimate.share, estimate.log_variance);
  });
}

template <class T>
void register_moments(py::module_& module) {
  module.def("stream_moments", &moments_of<T>, py::arg("rows").noconvert(), py::arg("bases"),
             py::arg("shifts"), py::arg("with_second_moments"), py::arg("n_threads"));
}

}  // namespace

void register_statistics(py::module_& module) {
  register_moments<float>(module);
  register_moments<double>(module);
  register_exact(module);
  register_limit(module);
  register_far_tails(module);
  register_stored(module);
  register_dependent_rows(module);
  module.def("permuted_feature_statistics", &permuted<permuted_feature_statistics>);
  module.def("permuted_gram_statistics", &permuted<permuted_gram_statistics>);
}

}  // namespace lightkern::bindings
