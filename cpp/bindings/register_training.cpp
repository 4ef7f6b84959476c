#include <pybind11/stl.h>

#include "bindings/network.hpp"
#include "bindings/register.hpp"
#include "lightrnn/network/model.hpp"
#include "lightrnn/training/neighbours.hpp"
#include "lightrnn/training/recipe.hpp"

namespace lightkern::bindings {
namespace {

using namespace lightrnn;
using namespace py::literals;

TrainerSettings settings_of(const py::object& step, int n_threads) {
  const auto size = [&](const char* name) { return step.attr(name).cast<Index>(); };
  const auto number = [&](const char* name) { return step.attr(name).cast<float>(); };
  OptimiserSettings optimiser;
  optimiser.weight_decay = number("weight_decay");
  optimiser.max_gradient_norm = number("max_gradient_norm");
  optimiser.beta2 = number("beta2");
  optimiser.word_bias_rate = number("word_bias_rate");
  optimiser.average_rate = number("average_rate");
  optimiser.widest_rotated = size("widest_rotated");
  return {size("n_lanes"),
          size("n_steps"),
          size("segment_length"),
          {number("input_dropout"), number("hidden_dropout"), number("recurrent_dropout")},
          optimiser,
          step.attr("seed").cast<std::uint64_t>(),
          n_threads,
          size("n_sampled")};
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
    const Layout layout(shape);
    const Index size = layout.size, bases_size = eigenbases_size(layout, settings.optimiser.widest_rotated);
    const Eigen::Map<const Matrix<Word>> cells(hold<Word>(state, "table", shape.n_rows * shape.n_columns),
                                               shape.n_rows, shape.n_columns);
    static_assert(sizeof(Lane) == 4 * sizeof(std::int64_t));
    auto* counters = hold<std::int64_t>(state, "counters", 2);
    const TrainerState pointers{
        {hold<float>(state, "weights", size), hold<float>(state, "first_moment", size),
         hold<float>(state, "second_moment", size), hold<float>(state, "average", size),
         bases_size > 0 ? hold<float>(state, "eigenbases", bases_size) : nullptr},
        reinterpret_cast<Lane*>(hold<std::int64_t>(state, "lanes", 4 * settings.n_lanes)),
        hold<float>(state, "states", settings.n_lanes * shape.state_size()),
        counters,
        counters + 1};
    trainer = std::make_unique<Trainer>(shape, WordTable(shape, cells), text_of(words), settings, pointers);
  }
};

// One of LightRNN's arguments, which is a number or "auto".
template <class T>
std::optional<T> choice_of(const py::object& arguments, const char* name) {
  const py::object value = arguments.attr(name);
  return py::isinstance<py::str>(value) ? std::nullopt : std::optional(value.cast<T>());
}

Recipe recipe_for(const py::object& shape, const py::object& arguments, const TextSize& text,
                  bool is_fine_tuning, bool is_validated, std::optional<double> epochs_in_time) {
  TrainingChoices choices;
  choices.epochs = choice_of<std::int64_t>(arguments, "epochs");
  choices.batch_size = choice_of<std::int64_t>(arguments, "batch_size");
  choices.bptt = choice_of<std::int64_t>(arguments, "bptt");
  choices.dropout = choice_of<double>(arguments, "dropout");
  choices.learning_rate = choice_of<double>(arguments, "learning_rate");
  choices.weight_decay = choice_of<double>(arguments, "weight_decay");
  return choose_recipe(shape_of(shape), {text, is_fine_tuning, is_validated, epochs_in_time}, choices);
}

Array<float> scheduled_rates(double highest, double first_step, Index count, double n_steps,
                             double share_of_time) {
  Array<float> rates(count);
  for (Index index = 0; index < count; ++index) {
    rates.mutable_at(index) = scheduled_rate(highest, first_step + index, n_steps, share_of_time);
  }
  return rates;
}

void register_recipe(py::module_& module) {
  py::class_<TextSize>(module, "TextSize", py::module_local())
      .def(py::init<std::int64_t, std::int64_t>(), "n_tokens"_a, "n_symbols"_a);
  module.def(
      "measure_text",
      [](const Array<Word>& words, const Model& model) {
        const Text text = text_of(words);
        return run_released([&] { return measure_text(text, model.table()); });
      },
      "words"_a.noconvert(), "model"_a);

  py::class_<Recipe>(module, "Recipe", py::module_local())
      .def(py::init(&recipe_for), "shape"_a, "arguments"_a, "text"_a, "is_fine_tuning"_a, "is_validated"_a,
           "epochs_in_time"_a)
      .def_readonly("epochs", &Recipe::epochs)
      .def_readonly("steps_per_epoch", &Recipe::steps_per_epoch)
      .def_readonly("bptt", &Recipe::bptt)
      .def_readonly("n_lanes", &Recipe::n_lanes)
      .def_readonly("n_steps", &Recipe::n_steps)
      .def_readonly("segment_length", &Recipe::segment_length)
      .def_readonly("dropout", &Recipe::dropout)
      .def_readonly("widest_rotated", &Recipe::widest_rotated)
      .def_readonly("learning_rate", &Recipe::learning_rate)
      .def_readonly("weight_decay", &Recipe::weight_decay)
      .def_readonly("max_gradient_norm", &Recipe::max_gradient_norm)
      .def_readonly("beta2", &Recipe::beta2)
      .def_readonly("word_bias_rate", &Recipe::word_bias_rate)
      .def_readonly("average_rate", &Recipe::average_rate);

  module.def("scheduled_rates", scheduled_rates, "highest"_a, "first_step"_a, "count"_a, "n_steps"_a,
             "share_of_time"_a);
}

}  // namespace

void register_training(py::module_& module) {
  register_recipe(module);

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

  module.def(
      "eigenbases_size",
      [](const py::object& shape, Index widest_rotated) {
        return eigenbases_size(Layout(shape_of(shape)), widest_rotated);
      },
      "shape"_a, "widest_rotated"_a);

  module.def(
      "round_to_16_bits",
      [](const py::object& shape, Array<float>& weights) {
        const Layout layout(shape_of(shape));
        require(weights.size() == layout.size, "the weights have another size than the model");
        round_to_16_bits(layout, weights.mutable_data());
      },
      "shape"_a, "weights"_a.noconvert());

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
