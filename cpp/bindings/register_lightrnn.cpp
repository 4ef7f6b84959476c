#include <pybind11/stl.h>

#include "bindings/arrays.hpp"
#include "bindings/register.hpp"
#include "lightrnn/evaluation.hpp"
#include "lightrnn/neighbours.hpp"
#include "lightrnn/trainer.hpp"

namespace lightkern::bindings {
namespace {

using namespace lightrnn;
using namespace py::literals;

Text text_of(const Array<Word>& words) { return {words.data(), vector_view(words).size()}; }

// Both read the attributes of a frozen dataclass.
Shape shape_of(const py::object& shape) {
  const auto size = [&](const char* name) { return shape.attr(name).cast<Index>(); };
  return {size("n_words"),
          size("n_rows"),
          size("n_columns"),
          size("n_dedicated"),
          size("embedding_size"),
          size("hidden_size"),
          size("n_layers"),
          shape.attr("tied").cast<bool>(),
          shape.attr("word_bias").cast<bool>()};
}

TrainerSettings settings_of(const py::object& step, int n_threads) {
  const auto size = [&](const char* name) { return step.attr(name).cast<Index>(); };
  const auto number = [&](const char* name) { return step.attr(name).cast<float>(); };
  OptimiserSettings optimiser;
  optimiser.weight_decay = number("weight_decay");
  optimiser.max_gradient_norm = number("max_gradient_norm");
  optimiser.beta2 = number("beta2");
  optimiser.word_bias_rate = number("word_bias_rate");
  optimiser.average_rate = number("average_rate");
  return {size("n_lanes"),
          size("n_steps"),
          size("segment_length"),
          {number("input_dropout"), number("hidden_dropout"), number("recurrent_dropout")},
          optimiser,
          step.attr("seed").cast<std::uint64_t>(),
          n_threads};
}

// A trainer, and references to the arrays that it works on.
struct BoundTrainer {
  std::vector<py::object> arrays;
  std::unique_ptr<Trainer> trainer;

  template <class T>
  T* hold(const py::dict& state, const char* name, Index size) {
    require(Array<T>::check_(state[name]), std::string("the training state has the wrong type for ") + name);
    auto array = state[name].cast<Array<T>>();
    require(array.size() == size, std::string("the training state has the wrong size for ") + name);
    arrays.push_back(array);
    return array.mutable_data();
  }

  BoundTrainer(const py::object& sizes, const Array<Word>& words, const py::object& step,
               const py::dict& state, int n_threads)
      : arrays{words} {
    const Shape shape = shape_of(sizes);
    const TrainerSettings settings = settings_of(step, n_threads);
    const Index size = Layout(shape).size;
    const Eigen::Map<const Matrix<Word>> cells(hold<Word>(state, "table", shape.n_rows * shape.n_columns),
                                               shape.n_rows, shape.n_columns);
    static_assert(sizeof(Lane) == 4 * sizeof(std::int64_t));
    auto* counters = hold<std::int64_t>(state, "counters", 2);
    const TrainerState pointers{
        {hold<float>(state, "weights", size), hold<float>(state, "first_moment", size),
         hold<float>(state, "second_moment", size), hold<float>(state, "average", size)},
        reinterpret_cast<Lane*>(hold<std::int64_t>(state, "lanes", 4 * settings.n_lanes)),
        hold<float>(state, "states", settings.n_lanes * shape.state_size()),
        counters,
        counters + 1};
    trainer = std::make_unique<Trainer>(shape, WordTable(shape, cells), text_of(words), settings, pointers);
  }
};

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
            require(out.size() == model.weights().layout().size, "the gradient has the wrong size");
            return run_released([&] {
              return line_gradients(model.shape(), model.weights().values(), model.table(), text, out.data());
            });
          },
          "words"_a.noconvert(), "gradient"_a.noconvert())
      .def(
          "sum_features",
          [](const Model& model, const Array<Word>& words, Array<float>& sums, Array<float>& sample,
             int n_threads) {
            const Text text = text_of(words);
            auto sums_view = mutable_matrix_view(sums), sample_view = mutable_matrix_view(sample);
            return run_released(
                [&] { return sum_features(model, text, n_threads, {sums_view, sample_view}); });
          },
          "words"_a.noconvert(), "sums"_a.noconvert(), "sample"_a.noconvert(), "n_threads"_a);
}

}  // namespace

void register_lightrnn(py::module_& module) {
  register_model(module);

  py::class_<BoundTrainer>(module, "Trainer", py::module_local())
      .def(py::init<const py::object&, const Array<Word>&, const py::object&, const py::dict&, int>(),
           "shape"_a, "words"_a.noconvert(), "step"_a, "state"_a, "n_threads"_a)
      .def(
          "run",
          [](BoundTrainer& bound, const Array<float>& learning_rates) {
            const auto rates = vector_view(learning_rates);
            const Progress progress =
                run_released([&] { return bound.trainer->run(rates.data(), rates.size()); });
            return std::pair(progress.loss, progress.n_words);
          },
          "learning_rates"_a.noconvert());

  module.def("layout", [](const py::object& shape) {
    py::dict blocks;
    for (const auto& [name, block] : Layout(shape_of(shape)).named_blocks()) {
      blocks[name.c_str()] = py::make_tuple(block.offset, block.rows, block.cols);
    }
    return blocks;
  });

  module.def(
      "count_neighbours",
      [](const Array<Word>& words) {
        const Text text = text_of(words);
        const auto pairs = run_released([&] { return count_neighbours(text); });
        return Array<std::int64_t>({static_cast<Index>(pairs.size()), Index{3}},
                                   reinterpret_cast<const std::int64_t*>(pairs.data()));
      },
      "words"_a.noconvert());
}

}  // namespace lightkern::bindings
