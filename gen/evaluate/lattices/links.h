// A lattice's links, and the walls that cut them.
#pragma once

#include "gen/evaluate/declarations/fields.h"
#include "gen/evaluate/statements/launch.h"

// The arrays of one lattice; in a vector of lattices, of one of them.
typedef struct {
    int first, count;
} Populations;

// In lattices.c:
// For a spec that would give a wrong flow. Its checkpoint must still open, so on resuming this only warns.
void refuse_flow(Evaluator *ev, const char *message);
// Call when all routines are compiled.
void finish_lattices(Evaluator *ev);

// In links.c:
Populations populations_of(const Evaluator *ev, int array);
// The array beside this one whose velocity is reversed along these axes, or -1.
int with_flipped(const Evaluator *ev, int array, unsigned axes);
// The shifts in the rule under which it reads the array's lattice.
NodeList shifts_of_lattice(Evaluator *ev, NodeId rule, int array);

// In link_mass.c, whose nodes are formulas:
// Whether the rule says that a link brings other mass than it took.
bool states_gain(Evaluator *ev, NodeId rule);
// The population that leaves by the link by which this one arrives.
NodeId leaving_by(Evaluator *ev, int array);
// The rule, with each population that states its mass replaced by that.
NodeId mass_by_rule(Evaluator *ev, int array, NodeId rule);
// What the link gains from a face or mask; NO_NODE unless that is a wall in every cell.
NodeId gain_at(Evaluator *ev, int array, const Wall *face);
// The mass that a link brings through all of these faces; NO_NODE unless each is a wall.
NodeId mass_at_edge(Evaluator *ev, int array, const Wall *const faces[], int count);

// In wall_density.c:
// The sum of the populations, as a formula.
NodeId density_of(Evaluator *ev, Populations all);
// A scalar formula: the density at which the lattice's moving walls displace mass.
NodeId wall_density(Evaluator *ev, int array);
// A formula: what the cell lacks of that, if an inlet feeds the lattice and no rule holds its pressure; else
// 0.
NodeId missing_density(Evaluator *ev, int array);
// Adds the work for those that are means to the plan.
void measure_wall_densities(Evaluator *ev, int field);
// Call after an assignment. If it gave all of a lattice's fluid new values, that is measured again.
void follow_fresh_start(Evaluator *ev, const Update *update);

// In refill.c:
// A truth formula: the cell is in a mask that the lattice has a rule for.
NodeId in_any_wall(Evaluator *ev, int array);
// Launches the update, and refills the cells of any lattice that it takes out of a wall.
void launch_and_refill(Evaluator *ev, const Update *update);

// In square_cells.c:
// Fails unless they are square on the grid known when compiling, and notes that the lattice streams.
void need_square_cells(Evaluator *ev, int array);
// Adds the same check to the plan.
void expect_square_cells(Evaluator *ev, int array);

// In forgotten_walls.c:
// Notes which cells of a lattice the update leaves as they are.
void note_left_out(Resolver *r, const Update *update);
// Fails unless those cells lie in walls. All assignments to masks must be known by then.
void check_left_out(Evaluator *ev);
