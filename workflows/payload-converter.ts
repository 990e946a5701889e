import { defaultPayloadConverter, type PayloadConverter } from '@temporalio/common';

/** A signal that cannot be decoded would fail the workflow task forever. As text, it is merely refused. */
export const payloadConverter: PayloadConverter = {
  toPayload: (value) => defaultPayloadConverter.toPayload(value),
  fromPayload(payload) {
    try {
      return defaultPayloadConverter.fromPayload(payload);
    } catch {
      return 'undecodable payload' as never;
    }
  },
};
