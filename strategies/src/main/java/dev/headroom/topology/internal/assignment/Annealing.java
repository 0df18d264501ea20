package dev.headroom.topology.internal.assignment;

import java.util.SplittableRandom;
import java.util.stream.IntStream;

/**
 * Improves an assignment by random moves that keep the budgets, taking some that cost more at
 * first. Its effort is counted and its seed fixed, so a problem always gets the same answer.
 */
final class Annealing {
  // A move may lose this share of what its item has at stake, since costs differ by many powers of
  // ten from item to item.
  private static final double HOT = 0.3;
  private static final double WARM = 0.03;
  private static final double COLD = 0.001;

  /** Moves for each item in a round, where the effort allows. */
  private static final int MOST_SWEEPS = 200;

  private static final int MOST_ROUNDS = 40;

  private final Problem problem;
  private final double[] stakes;
  private final SplittableRandom random;
  private final int[] assignment;
  private final long[] room;

  private Annealing(Problem problem, double[] stakes, int[] start, SplittableRandom random) {
    this.problem = problem;
    this.stakes = stakes;
    this.random = random;
    assignment = start.clone();
    room = problem.roomAfter(start);
  }

  /**
   * Returns an assignment that costs no more.
   *
   * @param effort about how many items and flows it may look at
   */
  static int[] improve(Problem problem, int[] start, long effort) {
    if (problem.items() == 0 || problem.devices == 1) {
      return start;
    }
    long affordable = effort / (problem.items() + 2L * problem.flows.size());
    int sweeps = Math.clamp(affordable, 8, MOST_SWEEPS);
    int rounds = Math.clamp(affordable / sweeps, 1, MOST_ROUNDS);
    double[] stakes = IntStream.range(0, problem.items()).mapToDouble(problem::stake).toArray();
    SplittableRandom random = new SplittableRandom(problem.items());
    int[] best = start;
    double lowest = problem.cost(start);
    for (int round = 0; round < rounds; round++) {
      // Heat undoes what is there, which pays only if there is time to do better.
      double heat = round % 2 == 0 ? WARM : HOT;
      int[] found = new Annealing(problem, stakes, best, random).cool(heat, sweeps);
      double cost = problem.cost(found);
      if (cost < lowest) {
        best = found;
        lowest = cost;
      }
    }
    return best;
  }

  private int[] cool(double heat, int sweeps) {
    for (int sweep = 0; sweep < sweeps; sweep++) {
      double temperature = heat * Math.pow(COLD / heat, (double) sweep / sweeps);
      for (int item = 0; item < assignment.length; item++) {
        tryMove(item, destinationFor(item), temperature);
      }
    }
    double[] costs = new double[room.length];
    for (int item = 0; item < assignment.length; item++) {
      settle(item, costs);
    }
    return assignment;
  }

  /** Tries each device on which an item would cost less. */
  private void settle(int item, double[] costs) {
    problem.fillCosts(item, assignment, costs);
    for (int device = 0; device < room.length; device++) {
      if (costs[device] < costs[assignment[item]]) {
        tryMove(item, device, 0);
      }
    }
  }

  private int destinationFor(int item) {
    Problem.Flow[] flows = problem.flowsOf[item];
    return flows.length > 0 && random.nextBoolean()
        ? assignment[flows[random.nextInt(flows.length)].otherThan(item)]
        : random.nextInt(room.length);
  }

  private void tryMove(int item, int device, double temperature) {
    int home = assignment[item];
    if (device == home) {
      return;
    }
    double allowance = -temperature * stakes[item] * Math.log(1 - random.nextDouble());
    double change = move(item, device);
    if (room[device] >= 0 ? change >= allowance : !makeRoom(item, home, allowance - change, 2)) {
      put(item, home);
    }
  }

  /**
   * Moves a few others off the device that an item has overfilled, or changes nothing.
   *
   * @param allowance what that may cost
   */
  private boolean makeRoom(int item, int home, double allowance, int mostMoves) {
    int device = assignment[item];
    int other = someoneOn(device);
    if (other == Problem.NOWHERE || other == item) {
      return false;
    }
    int refuge = random.nextBoolean() ? home : destinationFor(other);
    if (refuge == device || room[refuge] < problem.sizes[other]) {
      return false;
    }
    double left = allowance - move(other, refuge);
    if (room[device] >= 0 ? left > 0 : mostMoves > 1 && makeRoom(item, home, left, mostMoves - 1)) {
      return true;
    }
    put(other, device);
    return false;
  }

  private int someoneOn(int device) {
    for (int tries = 0; tries < 2 * room.length; tries++) {
      int item = random.nextInt(assignment.length);
      if (assignment[item] == device) {
        return item;
      }
    }
    return Problem.NOWHERE;
  }

  /** Returns the change in cost. */
  private double move(int item, int device) {
    double before = problem.costAt(item, assignment[item], assignment);
    put(item, device);
    return problem.costAt(item, device, assignment) - before;
  }

  private void put(int item, int device) {
    room[assignment[item]] += problem.sizes[item];
    room[device] -= problem.sizes[item];
    assignment[item] = device;
  }
}
