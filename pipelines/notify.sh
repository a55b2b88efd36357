#!/bin/sh
# Stands in for a mail or chat message. $DQMAP_SUMMARY holds the details as JSON.
echo "$DQMAP_DATE: these steps of $DQMAP_PIPELINE failed: $DQMAP_FAILED"
