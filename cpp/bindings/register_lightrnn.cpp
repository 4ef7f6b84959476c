#include <pybind11/stl.h>

#include "bindings/network.hpp"
#include "bindings/register.hpp"
#include "lightrnn/network/evaluation.hpp"
#include "lightrnn/network/int8/kernels.hpp"
#include "lightrnn/training/gradient.hpp"
#include "lightrnn/training/word_features.hpp"

namespace lightkern::bindings {
namespace {

using namespace lightrnn;
using namespace py::literals;

void register_model(py::module_& module) {
  py::enum_<Context>(module, "Context", py::module_local())
      .value("running", Context::running)
      .value("lines", Context::lines)
      .value("pieces", Context::pieces);

  py::class_<Model>(module, "Model", py::module_local())
      .def(py::init([](const py::object& shape, const Array<float>& weights, const Array<Word>& table) {
             return std::make_unique<Model>(shape_of(shape),
                                            std::vector(weights.data(), weights.data() + weights.size()),
                                            matrix_view(table));
           }),
           "shape"_a, "weights"_a.noconvert(), "table"_a.noconvert())
      .def("position",
           [](const Model& model, Word word) {
             require(0 <= word && word < model.table().n_words(), "no such word");
             return std::pair(model.table().row(word), model.table().column(word));
           })
      .def(
          "word_losses",
          [](const Model& model, const Array<Word>& words, Context context, int n_threads) {
            const Text text = text_of(words);
            Array<double> losses(text.size);
            double* out = losses.mutable_data();
            run_released([&] { word_losses(model, text, context, n_threads, out); });
            return losses;
          },
          "words"_a.noconvert(), "context"_a, "n_threads"_a)
      .def(
          "add_gradient",
          [](const Model& model, const Array<Word>& words, Array<float>& gradient) {
            const Text text = text_of(words);
            auto out = mutable_vector_view(gradient);
            require(out.size() == Layout(model.shape()).size, "the gradient has the wrong size");
            return run_released([&] {
              return line_gradients(model.shape(), model.float_weights().data(), model.table(), text,
                                    out.data());
            });
          },
          "words"_a.noconvert(), "gradient"_a.noconvert())
      .def(
          "sum_features",
          [](const Model& model, const Array<Word>& words, const Array<Word>& wanted, Array<float>& sums,
             Array<float>& sample, int n_threads) {
            const Text text = text_of(words);
            const std::vector<Word> wanted_words(wanted.data(), wanted.data() + wanted.size());
            auto sums_view = mutable_matrix_view(sums), sample_view = mutable_matrix_view(sample);
            return run_released(
                [&] { return sum_features(model, text, wanted_words, n_threads, {sums_view, sample_view}); });
          },
          "words"_a.noconvert(), "wanted"_a.noconvert(), "sums"_a.noconvert(), "sample"_a.noconvert(),
          "n_threads"_a);
}

}  // namespace

void register_lightrnn(py::module_& module) {
  register_model(module);
  register_training(module);

  module.def("int8_kernels", [] { return int8::chosen_kernels().name; });

  module.def("layout", [](const py::object& shape) {
    py::dict blocks;
    for (const auto& [name, block] : Layout(shape_of(shape)).named_blocks()) {
      blocks[name.c_str()] = py::make_tuple(block.offset, block.rows, block.cols);
    }
    return blocks;
  });
}

}  // namespace lightkern::bindings
