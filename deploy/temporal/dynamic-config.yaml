limit.maxIDLength: [{ value: 255 }]
system.enableActivityEagerExecution: [{ value: true }]
