package dev.headroom.store;

import dev.headroom.api.HeadroomException;

/** A discardable tensor's contents were asked for after the store had dropped them. */
public final class DiscardedException extends HeadroomException {
  private static final long serialVersionUID = 1;

  /** The message names the tensor. */
  public DiscardedException(String message) {
    super(message);
  }
}
