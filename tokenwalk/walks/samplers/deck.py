"""Dealing from shuffled decks: the step that shuffle, reshuffle, shuffled-walk and rotor share."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from tokenwalk.inputs.graph import Graph
from tokenwalk.walks.chains.base import Chain
from tokenwalk.walks.chains.independent import ShuffledChain
from tokenwalk.walks.chains.simulated import SimulatedChain
from tokenwalk.walks.movers.descriptions import Random, StepMover
from tokenwalk.walks.samplers.base import Needs, Walk
from tokenwalk.walks.samplers.layered import LayeredSampler, Moves, stretch_at
from tokenwalk.walks.samplers.step import StepSampler

_TURN = 2**52
_GOLDEN_TURN = int(_TURN * (5**0.5 - 1) / 2) | 1
_UNDRAWN = -1


def deal(agent: int, neighbours: np.ndarray, memory: np.ndarray, random: Random, decks: np.ndarray, again: bool) -> int:
    """One round of Fisher-Yates, so that a large deck is shuffled as it is dealt.

    A deck is its count of cards dealt, then its cards. One that is not shuffled `again` counts from size to 2 · size
    after its first pass.
    """
    deck, size = decks[agent, 0], decks[agent, 1]
    dealt = memory[deck]
    settled = dealt >= size
    top = np.uint32(deck + 1 + dealt - size * settled)
    chosen = np.uint32(top + random.integers(1 if settled else size - dealt))
    card = memory[chosen]
    memory[chosen] = memory[top]
    memory[top] = card
    memory[deck] = dealt + 1 - size * (dealt + 1 == (size if again else 2 * size))
    return card


def deal_unevenly(
    agent: int,
    neighbours: np.ndarray,
    memory: np.ndarray,
    random: Random,
    decks: np.ndarray,
    again: bool,
    before: np.ndarray,
) -> int:
    """Card k of d stands for the move whose stretch of [0, 1) holds (k + phase) / d. Those start at `before`.

    So a pass gives each move its share of the cards, rounded up or down. The phase starts at random and turns by the
    golden ratio at each pass, which keeps the sum of the roundings within a logarithm of the passes. The agents'
    phases follow the decks in memory.
    """
    deck, size, phase = int(decks[agent, 0]), len(neighbours), len(memory) - len(decks) + agent
    if memory[phase] == _UNDRAWN:
        memory[phase] = int(random.random() * _TURN)
    elif memory[deck] == 0 or memory[deck] == size:
        memory[phase] = (memory[phase] + _GOLDEN_TURN) % _TURN
    point = (deal(agent, neighbours, memory, random, decks, again) + memory[phase] / _TURN) / size
    return neighbours[stretch_at(point, before, deck - agent, size)]


class AgentDeck(StepSampler):
    """One deck that holds every agent."""

    step = staticmethod(deal)
    needs: ClassVar[Needs] = "random access"
    follows_directions = True
    reshuffles: ClassVar[bool]

    def law(self, graph: Graph) -> np.ndarray:
        return np.ones(graph.size)

    def memory(self, graph: Graph) -> np.ndarray:
        return np.insert(np.arange(graph.size, dtype=np.int32), 0, 0)

    def constants(self, graph: Graph) -> tuple[Any, ...]:
        return np.tile(np.array([0, graph.size], np.uint32), (graph.size, 1)), self.reshuffles

    def moving_share(self, graph: Graph) -> float:
        return 1 - self.reshuffles / graph.size**2  # a new order may begin where the last one ended

    def chain(self, graph: Graph, mover: StepMover) -> Chain:
        return ShuffledChain(graph.size, self.reshuffles)


class NeighbourDecks(LayeredSampler):
    """A deck for each agent, with a card for each of its moves."""

    follows_directions = True
    reshuffles: ClassVar[bool]

    def over(self, moves: Moves) -> Walk:
        graph, first = moves.graph, moves.graph.adjacency.indptr[:-1]
        decks = np.column_stack([first + np.arange(graph.size), graph.degree]).astype(np.uint32)
        if moves.even:
            mover = moves.mover(deal, np.insert(graph.heads, first, 0), decks, self.reshuffles)
        else:
            cards = np.arange(len(graph.heads)) - first[graph.tails]
            memory = np.append(np.insert(cards, first, 0), np.full(graph.size, _UNDRAWN))
            before = np.cumsum(moves.chances) - moves.chances
            mover = moves.mover(deal_unevenly, memory, decks, self.reshuffles, before - before[first][graph.tails])
        # Each agent's moves keep to their proportions, so no agent's visits drift from its share.
        one_round, repeats = len(graph.heads) * moves.even, moves.even and not self.reshuffles
        chain = SimulatedChain(mover, exact_zero=True, one_round=one_round, repeats=repeats)
        return replace(moves.walk, mover=mover, chain=chain)
