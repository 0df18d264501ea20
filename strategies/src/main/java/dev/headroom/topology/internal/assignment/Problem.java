package dev.headroom.topology.internal.assignment;

import java.util.Arrays;
import java.util.List;

/**
 * Items to put on devices, and what each choice costs in seconds. An assignment is an array of each
 * item's device, or {@link #NOWHERE}. Immutable.
 */
public final class Problem {
  static final int NOWHERE = -1;

  /** The devices' budgets, and their links by source and target, with zeros on the diagonal. */
  @SuppressWarnings("ArrayRecordComponent") // It is never compared.
  public record Machine(long[] budgets, double[][] latency, double[][] secondsPerByte) {
    public double seconds(int from, int to, double copies, double bytes) {
      return copies * latency[from][to] + bytes * secondsPerByte[from][to];
    }

    /** The same over the mean link. */
    double meanSeconds(double copies, double bytes) {
      double sum = 0;
      for (int from = 0; from < budgets.length; from++) {
        for (int to = 0; to < budgets.length; to++) {
          sum += seconds(from, to, copies, bytes);
        }
      }
      return sum / Math.max(1, budgets.length * (budgets.length - 1));
    }
  }

  /** So many copies from one item to another, with so many bytes in all. */
  public record Flow(int from, int to, double copies, double bytes) {
    int otherThan(int item) {
      return from == item ? to : from;
    }
  }

  final Machine machine;
  final int devices;
  final long[] sizes;

  /** What each item costs on each device, wherever the others are. */
  final double[][] ownCosts;

  final List<Flow> flows;

  /** The flows in and out of each item. */
  final Flow[][] flowsOf;

  private final double meanLatency;
  private final double meanSecondsPerByte;

  /** No flow may lead from an item to itself. */
  public Problem(Machine machine, long[] sizes, double[][] ownCosts, List<Flow> flows) {
    this.machine = machine;
    this.sizes = sizes;
    this.ownCosts = ownCosts;
    this.flows = flows;
    devices = machine.budgets().length;
    meanLatency = machine.meanSeconds(1, 0);
    meanSecondsPerByte = machine.meanSeconds(0, 1);
    int[] degrees = new int[sizes.length];
    for (Flow flow : flows) {
      degrees[flow.from()]++;
      degrees[flow.to()]++;
    }
    flowsOf = new Flow[sizes.length][];
    Arrays.setAll(flowsOf, item -> new Flow[degrees[item]]);
    for (Flow flow : flows) {
      flowsOf[flow.from()][--degrees[flow.from()]] = flow;
      flowsOf[flow.to()][--degrees[flow.to()]] = flow;
    }
  }

  int items() {
    return sizes.length;
  }

  int[] emptyAssignment() {
    int[] assignment = new int[items()];
    Arrays.fill(assignment, NOWHERE);
    return assignment;
  }

  /** What an item would cost on a device, with its flows to the items that have one. */
  double costAt(int item, int device, int[] assignment) {
    double cost = ownCosts[item][device];
    for (Flow flow : flowsOf[item]) {
      int other = assignment[flow.otherThan(item)];
      if (other != NOWHERE) {
        boolean sends = flow.from() == item;
        cost +=
            machine.seconds(
                sends ? device : other, sends ? other : device, flow.copies(), flow.bytes());
      }
    }
    return cost;
  }

  /** The same for every device at once. */
  void fillCosts(int item, int[] assignment, double[] costs) {
    System.arraycopy(ownCosts[item], 0, costs, 0, devices);
    for (Flow flow : flowsOf[item]) {
      int other = assignment[flow.otherThan(item)];
      for (int device = 0; other != NOWHERE && device < devices; device++) {
        costs[device] +=
            flow.from() == item
                ? machine.seconds(device, other, flow.copies(), flow.bytes())
                : machine.seconds(other, device, flow.copies(), flow.bytes());
      }
    }
  }

  /** The cost of a complete assignment. */
  public double cost(int[] assignment) {
    double cost = 0;
    for (int item = 0; item < items(); item++) {
      cost += ownCosts[item][assignment[item]];
    }
    for (Flow flow : flows) {
      int from = assignment[flow.from()];
      cost += machine.seconds(from, assignment[flow.to()], flow.copies(), flow.bytes());
    }
    return cost;
  }

  /** What a flow costs if its ends are apart, on the mean link. */
  double weight(Flow flow) {
    return flow.copies() * meanLatency + flow.bytes() * meanSecondsPerByte;
  }

  /** About what is lost by putting an item in the wrong place. */
  double stake(int item) {
    double stake = -leastOwnCost(item);
    for (double cost : ownCosts[item]) {
      stake += cost / devices;
    }
    for (Flow flow : flowsOf[item]) {
      stake += weight(flow);
    }
    return Math.max(0, stake);
  }

  double leastOwnCost(int item) {
    double least = Double.POSITIVE_INFINITY;
    for (double cost : ownCosts[item]) {
      least = Math.min(least, cost);
    }
    return least;
  }

  /** What a complete assignment leaves of each budget. */
  public long[] roomAfter(int[] assignment) {
    long[] room = machine.budgets().clone();
    for (int item = 0; item < items(); item++) {
      room[assignment[item]] -= sizes[item];
    }
    return room;
  }
}
