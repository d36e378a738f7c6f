"""Update rules as expression graphs, which the theory evaluates and differentiates and the engine compiles."""
