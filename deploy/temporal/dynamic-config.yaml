limit.maxIDLength: [{ value: 255 }]
system.enableActivityEagerExecution: [{ value: true }]
system.forceSearchAttributesCacheRefreshOnRead: [{ value: true }]
