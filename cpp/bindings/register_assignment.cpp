#include <pybind11/stl.h>

#include <optional>
#include <tuple>

#include "assignment/dense_solver.hpp"
#include "assignment/table_solver.hpp"
#include "bindings/arrays.hpp"
#include "bindings/register.hpp"

namespace lightkern::bindings {
namespace {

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

template <class T>
py::tuple table(const Array<T>& row_loss, const Array<T>& column_loss, double tolerance, int n_threads) {
  const StoredLosses<T> losses(matrix_view(row_loss), matrix_view(column_loss));
  return to_tuple(run_released([&] { return assign_table(losses, tolerance, n_threads); }));
}

py::tuple factored(const Array<float>& features, const Array<float>& row_vectors,
                   const Array<float>& column_vectors, const std::optional<Stay>& stay, double tolerance,
                   Index memory, int n_threads) {
  StayBonus bonus;
  if (stay) {
    bonus = {to_vector(std::get<0>(*stay)), to_vector(std::get<1>(*stay)), to_vector(std::get<2>(*stay))};
  }
  const FactoredLosses losses(matrix_view(features), matrix_view(row_vectors), matrix_view(column_vectors),
                              std::move(bonus));
  return to_tuple(run_released([&] { return assign_table(losses, tolerance, memory, n_threads); }));
}

template <class T>
void define_table(py::module_& module) {
  module.def("table", &table<T>, py::arg("row_loss").noconvert(), py::arg("column_loss").noconvert(),
             py::arg("tolerance"), py::arg("n_threads"));
}

}  // namespace

void register_assignment(py::module_& module) {
  module.def("dense", &dense, py::arg("costs").noconvert());
  define_table<float>(module);
  define_table<double>(module);
  module.def("factored", &factored, py::arg("features").noconvert(), py::arg("row_vectors").noconvert(),
             py::arg("column_vectors").noconvert(), py::arg("stay"), py::arg("tolerance"), py::arg("memory"),
             py::arg("n_threads"));
}

}  // namespace lightkern::bindings
