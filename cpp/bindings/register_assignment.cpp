#include <pybind11/stl.h>

#include <optional>
#include <tuple>

#include "assignment/dense_solver.hpp"
#include "assignment/greedy.hpp"
#include "assignment/table_solver.hpp"
#include "bindings/arrays.hpp"
#include "bindings/register.hpp"

namespace lightkern::bindings {
namespace {

// Up to here a copy of the costs is too small to ask about memory.
constexpr Index kLargestSmallProblem = 250'000;
// Such a problem takes well under a millisecond, so other threads can wait for it.
constexpr Index kLargestProblemUnderGil = 4096;

constexpr unsigned kAligned = py::detail::npy_api::NPY_ARRAY_ALIGNED_;
// Without `forcecast`, only what NumPy casts safely converts, as in SciPy.
using AlignedCosts = py::array_t<double, py::array::c_style + kAligned>;

using Stay = std::tuple<Array<Index>, Array<Index>, Array<float>>;

template <class T>
std::vector<T> to_vector(const Array<T>& array) {
  return {array.data(), array.data() + array.size()};
}

Array<Index> to_array(const Indexes& indexes) {
  return Array<Index>(static_cast<py::ssize_t>(indexes.size()), indexes.data());
}

py::tuple to_tuple(const TableSolution& solution) {
  return py::make_tuple(to_array(solution.cells), solution.cost, solution.gap);
}

Array<Index> dense(const Array<double>& costs) {
  const auto view = matrix_view(costs);
  return to_array(run_released([&] { return assign_dense(view); }));
}

// Array's own constructor first builds vectors of the shape and strides, which doubles the time.
// The array allocates its memory unless it is given some.
Array<Index> new_indexes(Py_intptr_t size, Index* memory = nullptr) {
  const auto& numpy = py::detail::npy_api::get();
  const int flags = memory == nullptr ? 0 : py::detail::npy_api::NPY_ARRAY_WRITEABLE_;
  PyObject* array = numpy.PyArray_NewFromDescr_(numpy.PyArray_Type_, py::dtype::of<Index>().release().ptr(),
                                                1, &size, nullptr, memory, flags, nullptr);
  if (array == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<Array<Index>>(array);
}

Array<Index> view_into(const Array<Index>& owner, Index* first, Index size) {
  Array<Index> view = new_indexes(size, first);
  if (py::detail::npy_api::get().PyArray_SetBaseObject_(view.ptr(), owner.inc_ref().ptr()) != 0) {
    throw py::error_already_set();
  }
  return view;
}

// A tracker's whole call, which must take about a microsecond. None leaves all else to Python's checks.
py::object small_dense(py::handle cost_matrix, py::handle maximize_flag) {
  if (!py::isinstance<py::array>(cost_matrix)) return py::none();
  const auto given = py::reinterpret_borrow<py::array>(cost_matrix);
  if (given.ndim() != 2 || given.size() > kLargestSmallProblem) return py::none();
  const bool is_ready = AlignedCosts::check_(given) && (static_cast<unsigned>(given.flags()) & kAligned) != 0;
  const auto costs = is_ready ? py::reinterpret_borrow<AlignedCosts>(given) : AlignedCosts::ensure(given);
  if (!costs) return py::none();

  const bool maximize = py::bool_(py::reinterpret_borrow<py::object>(maximize_flag));
  const Index n_pairs = std::min(costs.shape(0), costs.shape(1));
  Array<Index> rows = new_indexes(n_pairs);
  Array<Index> columns = new_indexes(n_pairs);
  const DenseProblem problem{
      {costs.data(), costs.shape(0), costs.shape(1)}, rows.mutable_data(), columns.mutable_data()};
  if (costs.size() > kLargestProblemUnderGil) {
    run_released([&] { DenseSolver().solve(problem, maximize); });
  } else {
    // No signal handler runs meanwhile, so no second call can reach these buffers.
    thread_local DenseSolver solver;
    solver.solve(problem, maximize);
  }
  return py::make_tuple(std::move(rows), std::move(columns));
}

Index count_pairs(const DenseProblem& problem) {
  return std::min(problem.costs.rows(), problem.costs.cols());
}

// Each of `stacks` is one matrix, or a 3-D stack of them. The solutions have no place yet.
std::vector<DenseProblem> problems_in(const std::vector<Array<double>>& stacks) {
  std::vector<DenseProblem> problems;
  for (const Array<double>& stack : stacks) {
    if (stack.ndim() != 3) {
      problems.push_back({matrix_view(stack), nullptr, nullptr});
      continue;
    }
    const Index n_rows = stack.shape(1), n_columns = stack.shape(2);
    if (problems.empty()) problems.reserve(stack.shape(0));
    for (Index index = 0; index < stack.shape(0); ++index) {
      problems.push_back(
          {{stack.data() + (index * n_rows * n_columns), n_rows, n_columns}, nullptr, nullptr});
    }
  }
  return problems;
}

// All solutions are views of one array, as allocating a small one takes as long as solving its problem.
py::list dense_batch(const std::vector<Array<double>>& stacks, bool maximize, int n_threads) {
  std::vector<DenseProblem> problems = problems_in(stacks);
  Index n_indexes = 0;
  for (const DenseProblem& problem : problems) n_indexes += 2 * count_pairs(problem);
  Array<Index> indexes = new_indexes(n_indexes);
  Index* next = indexes.mutable_data();
  for (DenseProblem& problem : problems) {
    problem.rows = next;
    problem.columns = next + count_pairs(problem);
    next += 2 * count_pairs(problem);
  }
  run_released([&] { solve_dense_problems(problems, maximize, n_threads); });

  py::list solutions;
  for (const DenseProblem& problem : problems) {
    py::tuple pair = py::make_tuple(view_into(indexes, problem.rows, count_pairs(problem)),
                                    view_into(indexes, problem.columns, count_pairs(problem)));
    PyObject_GC_UnTrack(pair.ptr());  // as the collector would, once it had found no container inside
    solutions.append(std::move(pair));
  }
  return solutions;
}

template <class T>
py::tuple table(const Array<T>& row_loss, const Array<T>& column_loss, double tolerance, int n_threads) {
  const StoredLosses<T> losses(matrix_view(row_loss), matrix_view(column_loss));
  return to_tuple(run_released([&] { return assign_table(losses, tolerance, n_threads); }));
}

StayBonus to_bonus(const std::optional<Stay>& stay) {
  if (!stay) return {};
  return {to_vector(std::get<0>(*stay)), to_vector(std::get<1>(*stay)), to_vector(std::get<2>(*stay))};
}

py::tuple factored(const Array<float>& features, const Array<float>& row_vectors,
                   const Array<float>& column_vectors, const std::optional<Stay>& stay, double tolerance,
                   Index memory, int n_threads) {
  const FactoredLosses losses(matrix_view(features), matrix_view(row_vectors), matrix_view(column_vectors),
                              to_bonus(stay));
  return to_tuple(run_released([&] { return assign_table(losses, tolerance, memory, n_threads); }));
}

Array<Index> greedy(const Array<float>& features, const Array<float>& row_vectors,
                    const Array<float>& column_vectors, const std::optional<Stay>& stay,
                    const Array<Index>& taken, int n_threads) {
  const FactoredLosses losses(matrix_view(features), matrix_view(row_vectors), matrix_view(column_vectors),
                              to_bonus(stay));
  const Indexes taken_cells = to_vector(taken);
  return to_array(run_released([&] { return assign_greedily(losses, taken_cells, n_threads); }));
}

template <class T>
void define_table(py::module_& module) {
  module.def("table", &table<T>, py::arg("row_loss").noconvert(), py::arg("column_loss").noconvert(),
             py::arg("tolerance"), py::arg("n_threads"));
}

}  // namespace

void register_assignment(py::module_& module) {
  module.def("dense", &dense, py::arg("costs").noconvert());
  module.def("small_dense", &small_dense);
  module.def("dense_batch", &dense_batch, py::arg("stacks").noconvert(), py::arg("maximize"),
             py::arg("n_threads"));
  define_table<float>(module);
  define_table<double>(module);
  module.def("factored", &factored, py::arg("features").noconvert(), py::arg("row_vectors").noconvert(),
             py::arg("column_vectors").noconvert(), py::arg("stay"), py::arg("tolerance"), py::arg("memory"),
             py::arg("n_threads"));
  module.def("greedy", &greedy, py::arg("features").noconvert(), py::arg("row_vectors").noconvert(),
             py::arg("column_vectors").noconvert(), py::arg("stay"), py::arg("taken").noconvert(),
             py::arg("n_threads"));
}

}  // namespace lightkern::bindings
